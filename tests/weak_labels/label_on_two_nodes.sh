#!/usr/bin/env bash
# Labels ./in into ./two by way of S3, under two_nodes.sh.
set -euo pipefail
python -c "import s3fs; s3 = s3fs.S3FileSystem(); s3.mkdir('papers'); s3.put('in', 'papers/in', recursive=True)"
while sleep 0.1; do compgen -G '10.9.0.?/pagefork-*' | cut -d/ -f1 || true; done >nodes-that-ran-tex &
pagefork label s3://papers/in -o s3://papers/out
pagefork label s3://papers/in -o s3://papers/out | grep '0 labelled, 0 failed, 9 already'
python -c "import s3fs; s3fs.S3FileSystem().get('papers/out', 'two', recursive=True)"
