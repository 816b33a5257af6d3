"""What every output says about its maker."""

NAME = "angionode"
VERSION = "0.2.0"
NOTICE = "Research use only. Not for diagnosis or treatment."
