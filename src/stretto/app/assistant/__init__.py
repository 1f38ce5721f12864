"""Opening the assistant, and a person's access to what it keeps."""
