extern volatile long total;
long forward(long n), rarely(long n), again(long n), aligned_step(long n);
