"""What every engine has in common: workflows, their checks, fingerprints and pseudonyms."""
