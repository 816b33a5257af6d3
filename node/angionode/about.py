"""What every output says about its maker."""

NAME = "angionode"
VERSION = "0.3.0"
NOTICE = "Research use only. Not for diagnosis or treatment."
NOT_ON_WINDOWS = "it runs on Linux and macOS; on Windows, use WSL 2 or the container"
