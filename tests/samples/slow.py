"""A stand-in compiler that needs 0.6 s of processor time for each `add`."""

import sys
import time
from pathlib import Path

end = time.process_time() + 0.6 * Path(sys.argv[1]).read_text().count(" add ")
while time.process_time() < end:
    pass
