"""All that knows DVC: params, folders, the template of `init`, review and the lock check."""
