"""The part of librados that we use, bound at run time so that any release of the library will do."""
