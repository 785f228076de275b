package manifest

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// drainScript takes the program below, the timeout, and then the words of the template's own hook.
// It borrows the raylet's interpreter, address and variables, and so its token and certificates,
// wherever the pod's command got them from. Its output goes to the container's log.
const drainScript = `program=$1 seconds=$2; shift 2
[[ -w /proc/1/fd/2 ]] && exec 2>>/proc/1/fd/2
for process in /proc/[0-9]*; do
  [[ $process/root -ef / ]] && read -r name <"$process/comm" && [[ $name == raylet ]] || continue
  while IFS= read -rd '' word; do
    case $word in
    --node_id=*) node=${word#*=} ;;
    --gcs-address=*) address=${word#*=} ;;
    --python_worker_command=*) python=${word#*=} ;;
    esac
  done <"$process/cmdline"
  (
    while IFS= read -rd '' variable; do export "$variable" 2>/dev/null; done <"$process/environ"
    exec "${python%% *}" -c "$program" "$process" "$address" "$node" "$seconds"
  ) || echo "Drain: gave up after $SECONDS s." >&2
done
exec "$@"`

// drainProgram tells Ray that the node is being preempted, upon which the raylet takes no new work
// and exits once it is idle. The alarm ends the wait, even inside a call that hangs: at the
// deadline, or when the head has not answered for 10 s.
const drainProgram = `import signal, sys, time
process, address, node, seconds = sys.argv[1:]
deadline = time.time() + int(seconds)
def allow(limit):
    signal.setitimer(signal.ITIMER_REAL, max(min(limit, deadline - time.time()), 0.001))
def running():
    try:
        with open(process + "/cmdline", "rb") as command:
            return command.read(1)
    except OSError:
        return False
allow(int(seconds))
from ray._raylet import GcsClient
from ray.core.generated.autoscaler_pb2 import DRAIN_NODE_REASON_PREEMPTION as reason
allow(10)
gcs = accepted = None
while running():
    try:
        gcs = gcs or GcsClient(address=address)
        if accepted:
            gcs.internal_kv_exists(b"drain", None, timeout=5)
        else:
            accepted, _ = gcs.drain_node(node, reason, "the pod is being deleted", int(deadline * 1000))
            print("Drain: waiting up to", seconds, "s for running work.", file=sys.stderr)
        allow(10)
    except Exception as error:
        print("Drain:", error, file=sys.stderr)
    time.sleep(0.5)
print("Drain: done.", file=sys.stderr)`

// addDrain uses a hook, which also runs for an eviction and while the operator is down. The
// template's own hook and grace period follow the drain.
func (b *podBuilder) addDrain() {
	if b.group.DrainSeconds == 0 {
		return
	}
	seconds, ray := strconv.Itoa(int(b.group.DrainSeconds)), b.ray()
	lifecycle := deref(ray.Lifecycle)
	own := deref(deref(lifecycle.PreStop).Exec).Command
	lifecycle.PreStop = &corev1.LifecycleHandler{Exec: &corev1.ExecAction{
		Command: slices.Concat(b.options.shell(), []string{drainScript, "drain", drainProgram, seconds}, own),
	}}
	ray.Lifecycle = &lifecycle

	grace := ptr.Deref(b.pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	b.pod.Spec.TerminationGracePeriodSeconds = new(grace + int64(b.group.DrainSeconds))
	b.pod.Annotations[rayv1.AnnotationDrainTimeout] = seconds
}
