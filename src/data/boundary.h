/* boundary.h: what begins at a token. A corpus is one stream of tokens, and these marks are all the structure it has.
 */
#ifndef PRETRAIN_DATA_BOUNDARY_H
#define PRETRAIN_DATA_BOUNDARY_H

/* Each implies those before it. The values are stored in shards. */
typedef enum { BOUNDARY_NONE, BOUNDARY_WORD, BOUNDARY_SENTENCE, BOUNDARY_DOCUMENT } Boundary;

#endif
