package main

const rayVersion = "2.54.0"

func rayObject(kind, name string, spec object) object {
	return object{"apiVersion": "ray.io/v1", "kind": kind, "metadata": named(name), "spec": spec}
}

func cluster(name string, workers int) object {
	return rayObject("RayCluster", name, clusterSpec(workers, object{"containers": []object{rayContainer("2Gi")}}))
}

// fakeJob needs no submitter, and its ID is its name.
func fakeJob(name string, workers int) object {
	return rayObject("RayJob", name, object{
		"entrypoint": "true", "jobId": name, "submissionMode": "HTTPMode",
		"rayClusterSpec": cluster("", workers)["spec"],
	})
}

func clusterSpec(workers int, pod object) object {
	template := object{"spec": pod}
	return object{
		"rayVersion":       rayVersion,
		"headGroupSpec":    object{"template": template},
		"workerGroupSpecs": []object{{"groupName": "workers", "replicas": workers, "template": template}},
	}
}

func rayContainer(memory string) object {
	return object{
		"name": "ray", "image": "rayproject/ray:" + rayVersion,
		"resources": object{"limits": object{"cpu": "1", "memory": memory}},
	}
}
