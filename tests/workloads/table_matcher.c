// Counts the fields of each record that fit a picture, which is first compiled to a table of rules:
// table_matcher PICTURE SCALE. In a picture, 9 is a digit, A a capital, a a small letter and ? anything.
#include <stdio.h>
#include <stdlib.h>

enum { RECORDS = 2048, WIDTH = 32 };
enum kind { LITERAL, DIGIT, CAPITAL, SMALL, ANY };

struct rule {
  enum kind kind;
  unsigned char literal;
};

static int compile(struct rule *rules, const char *picture) {
  int count = 0;
  for (char c; count < WIDTH && (c = picture[count]); count++)
    rules[count] = (struct rule){c == '9' ? DIGIT : c == 'A' ? CAPITAL : c == 'a' ? SMALL : c == '?' ? ANY : LITERAL, c};
  return count;
}

static int score(const struct rule *rules, int count, const unsigned char *text) {
  int fits = 0;
  for (int i = 0; i < count; i++) switch (rules[i].kind) {
      case LITERAL: fits += text[i] == rules[i].literal; break;
      case DIGIT: fits += (unsigned)(text[i] - '0') < 10; break;
      case CAPITAL: fits += (unsigned)(text[i] - 'A') < 26; break;
      case SMALL: fits += (unsigned)(text[i] - 'a') < 26; break;
      case ANY: fits++;
    }
  return fits;
}

int main(int argc, char **argv) {
  if (argc != 3) return fprintf(stderr, "usage: %s PICTURE SCALE\n", argv[0]), 2;
  struct rule *rules = malloc(WIDTH * sizeof *rules);
  int count = compile(rules, argv[1]);
  static unsigned char records[RECORDS][WIDTH];
  for (unsigned i = 0; i < RECORDS * WIDTH; i++) records[i / WIDTH][i % WIDTH] = ' ' + (i * 2654435761u >> 9) % 95;
  unsigned long hash = 0;
  for (long round = 200 * atol(argv[2]); round > 0; round--)
    for (int i = 0; i < RECORDS; i++) hash = hash * 31 + score(rules, count, records[i]);
  printf("%lu\n", hash);
}
