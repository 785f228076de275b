package ray

// A ServeStatus is kept between polls, so its size is bounded.
const (
	maxServeEntries = 10_000 // applications and deployments
	// maxServeConfig is for names and configs, which come from an object of at most 1.5 MiB.
	maxServeConfig = 4 << 20
	// maxServeMessages is shared out among the entries, each of which gets at most maxServeMessage.
	maxServeMessages = 2 << 20
	maxServeMessage  = 32 << 10
)

// bounded cuts a status's messages short, and refuses one that no RayService can have caused.
func (s ServeStatus) bounded() (ServeStatus, error) {
	entries, size := 0, 0
	for name, application := range s.Applications {
		entries += 1 + len(application.Deployments)
		size += len(name) + len(application.Config)
		for name := range application.Deployments {
			size += len(name)
		}
	}
	if entries > maxServeEntries || size > maxServeConfig {
		return ServeStatus{}, badReply("Serve has over 10,000 deployments, or a config of over 4 MiB")
	}
	limit := min(maxServeMessage, maxServeMessages/max(entries, 1))
	for name, application := range s.Applications {
		application.Status, application.Message = shorten(application.Status), clipMiddle(application.Message, limit)
		for name, deployment := range application.Deployments {
			deployment.Status, deployment.Trigger = shorten(deployment.Status), shorten(deployment.Trigger)
			deployment.Message = clipMiddle(deployment.Message, limit)
			application.Deployments[name] = deployment
		}
		s.Applications[name] = application
	}
	return s, nil
}
