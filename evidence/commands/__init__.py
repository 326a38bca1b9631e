"""One module for each verb. Commands return values and print nothing."""
