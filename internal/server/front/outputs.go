package front

import "context"

func serveOutputs(ctx context.Context, r runRequest, out *reply) error {
	return out.json(r.run.Outputs(ctx, r.Attempt))
}

func serveOutput(ctx context.Context, r runRequest, out *reply) error {
	return r.run.Output(ctx, r.Query, out)
}
