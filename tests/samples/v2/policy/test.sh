echo 1..2; echo ok 1 - refund; echo not ok 2 - dns
echo '{"seconds": 1}' > "$1"
exit 1
