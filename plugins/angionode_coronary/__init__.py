"""The coronary plugin: frames, then vessels, then segments."""
