#include <stdio.h>
#include <string.h>

/* `b` where the mask is set, and `a` elsewhere. */
unsigned blend(unsigned a, unsigned b, unsigned mask) {
  return (a & ~mask) + (b & mask);
}

/* The bytes in whole 16-byte blocks that `n` bytes take. */
size_t padded(size_t n) {
  return (n / 16 + (n % 16 != 0)) * 16;
}

size_t greet(char *out) {
  strcpy(out, "hello, ");
  strcat(out, "world");
  return strlen(out);
}

int main(void) {
  char text[32];
  size_t length = greet(text);
  printf("%s: %zu bytes, %zu padded, %x\n", text, length, padded(length), blend(0x1234, 0xabcd, 0xff));
  return 0;
}
