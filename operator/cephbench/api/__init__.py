"""The resources as pydantic models: the one source of the CRD and of the field reference."""

GROUP = "cephbench.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
FINALIZER = f"{GROUP}/teardown"
