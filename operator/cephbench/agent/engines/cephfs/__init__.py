"""The engine for CephFS, with its mounts and its XRootD gateways."""
