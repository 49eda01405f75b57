"""Language models, behind the one interface of `gateway.model.contract`."""
