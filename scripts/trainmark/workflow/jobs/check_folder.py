"""`python -m trainmark.workflow.jobs.check_folder` refuses a file of the user's where the report goes.

One may have come while the runs went on, and Snakemake deletes a job's outputs before it starts the job.
"""

from trainmark.schema.files import REPORT_OUTPUTS
from trainmark.store.ownership import refuse_foreign
from trainmark.system.terminal import exit_on_user_error

if __name__ == "__main__":
    with exit_on_user_error():
        refuse_foreign(REPORT_OUTPUTS)
