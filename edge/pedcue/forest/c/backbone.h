/* The backbone is run by LiteRT, which trusts its model. So all of it is checked here first. */
#ifndef CRPF_BACKBONE_H
#define CRPF_BACKBONE_H

#include <stdbool.h>

#include "format.h"

/* `shape` comes in as that of the front end's channels, and leaves as that of the backbone's. */
bool crpf_backbone_ok(const crpf_model *model, crpf_shape *shape);

#endif
