/* version.h: the one place that states the version. */
#ifndef PRETRAIN_CLI_VERSION_H
#define PRETRAIN_CLI_VERSION_H

#define PRETRAIN_VERSION "0.1.0"

#endif
