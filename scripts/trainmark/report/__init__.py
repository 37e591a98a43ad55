"""Makes every sentence, table, plot and page that a person reads, from the results of the analysis."""
