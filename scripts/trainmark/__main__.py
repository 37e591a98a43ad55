from trainmark.cli import app

app(prog_name="trainmark")
