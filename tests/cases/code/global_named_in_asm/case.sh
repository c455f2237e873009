# A global that only the text of inline assembly writes is not constant.
same a.c
