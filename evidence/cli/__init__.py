"""The command line: parse, call one command, print. Errors become exit statuses here."""
