"""Find DNA methylation by pooling weak evidence."""

__version__ = "0.1.0"
