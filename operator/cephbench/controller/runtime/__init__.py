"""What both kinds of pass use: the work queue, stored state, and the writing of status."""
