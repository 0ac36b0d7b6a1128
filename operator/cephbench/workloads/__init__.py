"""The kinds of workload: what each can do, and what it needs. Nothing above this names a kind."""
