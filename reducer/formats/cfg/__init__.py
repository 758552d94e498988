"""Our own modules as documents."""

from .document import CfgDocument, read

__all__ = ["CfgDocument", "read"]
