"""The command line: parse, call one action, print. Errors become exit statuses here."""
