"""How an estimate is computed. Nothing here touches the database."""
