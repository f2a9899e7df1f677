"""Language models as proposers: providers, prompts, and the reading of answers."""
