"""One penalised regression engine: terms, families, REML, posterior draws and the search for interactions."""
