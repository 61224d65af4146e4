"""The pipeline's params, files and steps. Each script in `stages/` calls into here."""
