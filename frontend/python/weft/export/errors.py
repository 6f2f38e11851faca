"""The exporter's refusal."""


class ExportError(Exception):
    """The code cannot be exported, or the graph failed its check. No file was written or changed."""
