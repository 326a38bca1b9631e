echo "seed $1"
echo ready
while read -r line && [ "$line" != stop ]; do echo "state is calm"; done
