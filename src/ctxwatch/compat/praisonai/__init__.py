"""PraisonAI's context monitor and its snapshots."""
