package plugin

import (
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// A table is one subject of the get command.
type table struct {
	noun, short string
	aliases     []string
	// header lists the columns. One that ends in * is for -o wide, and one in + for -A.
	header   string
	blank    func() client.ObjectList
	rows     func(client.Object) []row
	complete cobra.CompletionFunc
	// inCluster is set if --ray-cluster applies. It gets "" for all clusters.
	inCluster func(name string) []client.ListOption
	// nested says that rows are parts of the objects that are listed.
	nested bool
}

// The first columns of clusters, groups and nodes are those of KubeRay's plugin, which scripts count on.
func tables(a *app) []table {
	of := func(kind view.Kind, short, header string) table {
		return table{
			noun: kind.Noun(), aliases: []string{kind.Singular(), kind.Resource()}, short: short,
			header: header, blank: kind.NewList, rows: objectRows, complete: a.completeRefs(kind),
		}
	}
	return []table{
		of(view.Cluster, "List clusters",
			"NAME,NAMESPACE,DESIRED WORKERS,AVAILABLE WORKERS,CPUS,GPUS,TPUS,MEMORY,"+
				"CONDITION,STATUS,AGE,ACCESS,OWNER*,POOL*,CAUSE"),
		of(view.Job, "List jobs",
			"NAMESPACE+,NAME,STATUS,CLUSTER,CPUS,GPUS,MEMORY,DURATION,AGE,JOB ID*,OWNER*,POOL*,SUBMITTED BY,CAUSE"),
		of(view.Service, "List services",
			"NAMESPACE+,NAME,STATUS,APPLICATIONS,ENDPOINTS,CLUSTER,CPUS,GPUS,MEMORY,AGE,PENDING CLUSTER*,CAUSE"),
		of(view.CronJob, "List schedules",
			"NAMESPACE+,NAME,STATUS,SCHEDULE,ACTIVE,LAST RUN,AGE,NEXT RUN,TIME ZONE*,LAST SUCCESS*,CAUSE"),
		of(view.Pool, "List pools", "NAMESPACE+,NAME,STATUS,WARM,STARTING,CLAIMED,LIMIT,WAITING,AGE,CAUSE"),
		{
			noun: "workergroup", short: "List worker groups; -l matches their cluster's labels", nested: true,
			header: "NAMESPACE+,NAME,MIN,MAX,REPLICAS,CPUS,GPUS,TPUS,MEMORY,CLUSTER,HOSTS*,IMAGE*",
			blank:  view.Cluster.NewList, rows: groupRows, complete: a.completeGroups,
			inCluster: func(name string) []client.ListOption {
				if name == "" {
					return nil
				}
				return []client.ListOption{client.MatchingFields{"metadata.name": name}}
			},
		},
		{
			noun: "node", short: "List Ray's nodes, which are pods",
			header: "NAMESPACE+,NAME,CPUS,GPUS,TPUS,MEMORY,CLUSTER,TYPE,WORKER GROUP," +
				"AGE,STATUS,RESTARTS,IP*,HOST*,CAUSE",
			blank: func() client.ObjectList { return &corev1.PodList{} }, rows: podRows, complete: a.completePods,
			inCluster: func(name string) []client.ListOption { return []client.ListOption{ops.RayPods(name)} },
		},
	}
}

func (t table) columns(allNamespaces, wide bool) (columns []string) {
	for column := range strings.SplitSeq(t.header, ",") {
		name := strings.TrimRight(column, "*+")
		if name == column || wide && column == name+"*" || allNamespaces && column == name+"+" {
			columns = append(columns, name)
		}
	}
	return columns
}
