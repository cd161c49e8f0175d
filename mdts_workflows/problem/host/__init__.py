"""The crystal that the labels go on."""
