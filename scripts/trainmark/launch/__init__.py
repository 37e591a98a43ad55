"""One cell and repeat -> processes -> train.log and run.json."""
