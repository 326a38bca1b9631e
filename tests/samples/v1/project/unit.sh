cd "$EVIDENCE_OUT" || exit
echo ACME-00000000000000000000000000000000
awk 'BEGIN { for (i = 0; i < 60000; i++) print "a line of a long log" }'
echo '<testsuite><testcase name="adds"/><testcase name="tab&#9;é"/><testcase name="later"><skipped/></testcase></testsuite>' >junit.xml
echo '{"ours": 1, "peer": 4}' >metrics.json
echo note >note.txt
echo app >app
