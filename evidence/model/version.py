"""The tool's version, and the version of the formats that it stores."""

VERSION = "1.1.0"
SCHEMA_VERSION = 1
