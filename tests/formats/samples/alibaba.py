from tests.formats.inputs import BATCH_INSTANCE, BATCH_TASK
from tests.formats.samples import MARK

FILES = [BATCH_TASK, BATCH_INSTANCE]
RUNS = [{"w/batch_task.csv": BATCH_TASK, "w/batch_instance.csv": BATCH_INSTANCE}, {"input": BATCH_INSTANCE}]
MARKED = {"instances": BATCH_INSTANCE.replace(",m_", f",{MARK}").replace("ins_", MARK).replace("j_", MARK)}
FAULTY = [BATCH_INSTANCE.replace("0.15", MARK)]
