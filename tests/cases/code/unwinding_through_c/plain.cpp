long plain(long n, long (*f)(long)) { return f(n) + 2; }
