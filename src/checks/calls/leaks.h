/* `leak`: under `--leaks`, what is still allocated when its context or the process ends. */
#pragma once

/* Call when CUDA has started; later calls do nothing. */
void leaks_start(void);
