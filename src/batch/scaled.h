#ifndef EWI_SCALED_H
#define EWI_SCALED_H

#include "edgewise/batch.h"

ew_scaling ewi_scaling_retain(const ew_scaling *scaling);
void ewi_scaling_release(ew_scaling *scaling);

#endif
