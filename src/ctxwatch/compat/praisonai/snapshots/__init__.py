"""Pictures of a context window, in the two formats of PraisonAI's Context Monitor."""
