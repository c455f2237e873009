void SETTER(void *, int);
float GETTER(void *);

double punned(void *written, void *read) {
  double sum = 0;
  for (int i = 0; i < 1000; i++) SETTER(written, 0x3f800000 + i), sum += GETTER(read);
  return sum;
}
