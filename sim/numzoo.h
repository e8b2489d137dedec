/* numzoo: a number-format zoo and simulator. This is the one header that programs include. */
#ifndef NUMZOO_H
#define NUMZOO_H

#include "numzoo/analytic.h"
#include "numzoo/checkpoint.h"
#include "numzoo/device.h"
#include "numzoo/files.h"
#include "numzoo/format.h"
#include "numzoo/quantize.h"
#include "numzoo/report.h"
#include "numzoo/status.h"
#include "numzoo/sweep.h"
#include "numzoo/tensor.h"
#include "numzoo/text.h"
#include "numzoo/verify.h"
#include "numzoo/words.h"
#include "numzoo/workload.h"

#endif
