"""Reading and writing: tables, images, the run folder."""
