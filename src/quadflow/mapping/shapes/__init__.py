"""Record shapes: which mapping covers a record, and drafts for those that none does."""
