extern "C" int printf(const char *, ...);

struct Shape {
  virtual long area() const = 0;
};

struct Square : Shape {
  long area() const override { return 4; }
};

// Splitting the module must give these names that both halves can use.
namespace {
struct Strip : Shape {
  long area() const override { return 3; }
};

struct Wide : Strip {
  long area() const override { return 5; }
};

long twice(long x) { return 2 * x; }
}

int main() {
  Square square;
  Wide strip;
  Shape *volatile shapes[] = {&square, &strip};
  long (*volatile scale)(long) = twice;
  Strip *volatile own = &strip;
  long total = own->area();
  for (int i = 0; i < 1000; i++) total += scale(shapes[i % 2]->area());
  printf("%ld\n", total);
}
