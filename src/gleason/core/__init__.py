"""Words that every layer shares: grades, cases, settings and errors."""
