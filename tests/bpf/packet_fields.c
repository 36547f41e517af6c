/* Parses and rewrites headers with no maps or helpers, so it runs in a user-space VM, given 80 bytes of memory.
 * Build: clang-22 --target=bpf -O2 -g -S -emit-llvm packet_fields.c
 * Contains: llvm.bpf.passthrough, llvm.bpf.getelementptr.and.load, llvm.bpf.getelementptr.and.store
 */
#include "prelude.h"

struct packet { u8 kind, ttl; u16 port; u32 mark; u16 words[12]; u8 payload[48]; } STATIC_OFFSET;

u64 rewrite(struct packet *p) {
  int port = net16(p->port);
  if (port > 2000 && port < 9000)
    return 1;
  u32 header = (p->kind & 15) * 4, sum = 0;
  if (header < 8 || header > 40)
    p->mark |= header << 8;
  else
    p->ttl -= ((u8 *)p)[32 + header] & 3;
#pragma clang loop unroll(full)
  for (int i = 0; i < 4; i++)
    sum += p->words[i];
  sum = (sum & 0xffff) + (sum >> 16);
  p->words[5] = ~sum;
  return (u64)p->mark * 3 + (p->ttl > 64 ? sum / 7 : sum % 16);
}
