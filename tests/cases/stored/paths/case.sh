# Format version 1, written from rule_machine.c at -O2: a switch with a path.
still_opens 'ab*c+7^da-3*+bc<+' '3'
