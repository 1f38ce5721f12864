"""Setting Stretto up, checking the machine, and cleaning up."""
